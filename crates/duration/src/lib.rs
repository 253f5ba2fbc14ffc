//! Explicit state durations for hidden Markov models: Ferguson stacks and compounded self-loops.
