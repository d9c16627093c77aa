"""The routes by which people sign in and manage their own accounts."""
