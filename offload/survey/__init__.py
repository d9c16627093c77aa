"""The comparison of devices that `strongroom bench --report` draws."""
