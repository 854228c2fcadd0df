"""Learning from a stream: the run, the learner and its growing design."""
