"""The command line, which parses options, calls pgpu and prints the results."""
