"""Filter and compare in stages of parallel tasks, for statemachines/distributed.asl.json to run.

The steps are those of a single function. This package only cuts up their input and carries their output.
"""
