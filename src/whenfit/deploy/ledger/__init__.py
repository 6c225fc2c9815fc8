"""The record of decisions, and the state that it adds up to."""
