"""What every other package needs: settings, errors, threads and logs."""
