"""`python -m tsnekit` is the tsnekit command."""

from tsnekit.cli import main

if __name__ == "__main__":
    main(prog_name="tsnekit")
