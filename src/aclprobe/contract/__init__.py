"""Calls, rules, contracts and findings: the vocabulary that every other package shares."""
