"""`python -m amiss`."""

from amiss.cli import start

if __name__ == "__main__":
    start()
