"""Models on disk: our own folders and exports, and the files of Nematus."""
