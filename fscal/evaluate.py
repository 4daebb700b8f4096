"""`python -m fscal.evaluate`"""

from fscal.cli.evaluate import main

if __name__ == "__main__":
    main()
