"""The command line and the web demo."""
