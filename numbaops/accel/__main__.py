"""Run a Python program with its large NumPy and xarray calls diverted to numbaops."""

from numbaops.accel._runner import main

if __name__ == "__main__":
    main()
