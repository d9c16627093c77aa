"""The page that `strongroom bench --report` writes."""
