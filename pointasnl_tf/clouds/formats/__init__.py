"""One module a file format. Their errors give the cause; `clouds.read` and `clouds.write` add the file's name."""

LAS_SUFFIXES = (".las", ".laz")
TEXT_SUFFIXES = (".txt", ".xyz", ".pts", ".csv", ".tsv", ".asc")
WRITABLE = (*LAS_SUFFIXES, ".ply", ".pcd", *TEXT_SUFFIXES, ".npy")
READABLE = (*WRITABLE, ".npz", ".h5", ".hdf5", ".off", ".bin")
