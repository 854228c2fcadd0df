"""Batches, and the threads or cluster that go over them."""
