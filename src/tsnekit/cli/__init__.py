"""The tsnekit command."""
