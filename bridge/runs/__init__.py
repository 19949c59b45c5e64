"""`run`: turns a file of tasks into a branch, every commit of which has passed the check.

Each task is an ordinary handle. What to do next is decided in `rules/task_plan.py`.

run.py             one call, from reading its file to its result
context.py         what the parts below share
task_file.py       reading and validating the file
preflight.py       what else must hold before anything starts
claim.py           the run's lock, its row in the ledger, and the branch that it may use
base_check.py      the check on the commit at which the branch starts
run_branch.py      the branch, and the tasks that its trailers show to have landed
board.py           where each task stands
workers.py         giving a task's worker its turns
edited_options.py  applying the file's edits to a task that has started
landing.py         merging, checking and committing one task
loop.py            taking the next step, and waiting
ending.py          the exit code and the next step for the caller
report.py          the Markdown report
"""
