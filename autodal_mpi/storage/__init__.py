"""Pool and run files, and tables in and out. The only importer of h5py."""
