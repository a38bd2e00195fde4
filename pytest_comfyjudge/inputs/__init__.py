"""Reading files, arrays and pipelines' results as frames, with the text stored in them."""
