"""What every part leans on: checks of arguments, names, files, limits and devices."""
