"""`python -m fscal.cache`"""

from fscal.cli.cache import main

if __name__ == "__main__":
    main()
