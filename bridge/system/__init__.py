"""The only code that differs by operating system. Another system would have to fill this contract.

detach    Start a runner that outlives its caller and the caller's whole process tree.
gate      Hold a new process, so that its identity is known before its program runs.
identity  Tell whether that very process still lives, or is suspended, and wait for its end.
tree      Find, measure and end all that descends from it.
shell     Run a user's command within a time limit.
locks     Take a lock that is released when its holder dies, and tell whether one is held.
"""
