"""Tell a good generated image from a bad one."""
