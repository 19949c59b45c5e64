"""The command line: one thin file for each command, and the rendering apart from them."""
