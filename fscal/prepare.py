"""`python -m fscal.prepare`"""

from fscal.cli.prepare import main

if __name__ == "__main__":
    main()
