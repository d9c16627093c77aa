"""Who may use which space, and the changes that end that access."""
