"""What every layer needs: options, conversion of users' data, and error messages."""
