"""The prompt that made a file, from its metadata or a sheet, and the words that it is made of."""
