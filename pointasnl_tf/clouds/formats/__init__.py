"""One module a file format. Their errors give the cause; `clouds.read` and `clouds.write` add the file's name."""
