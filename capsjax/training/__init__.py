"""Training one model as a pure function of one key. No files, threads or hosts."""
