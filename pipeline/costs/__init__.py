"""What calls and runs cost."""
