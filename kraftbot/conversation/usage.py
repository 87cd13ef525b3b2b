"""What each verb takes and does, for `/kraft help` and for the command line's help."""

COMMANDS = {
    "start": "Let an outsider's head run, or run the chain again with the current rules",
    "approve": "Pass the waiting gate, for this head",
    "reject <why>": "Send the waiting gate back, with the reason as a steer",
    "steer <text>": "Tell the next repair what to do, or answer a question",
    "retry": "Run the stopped node again with fresh attempts, and rerun CI that broke",
    "skip": "Pass the stopped node, and set its unpushed commits aside",
    "pause": "Stop the running tasks, and give a repair its attempt back",
    "resume": "Go on after a pause",
    "abandon": "Stop working on the pull request, and drop its unpushed commits",
    "push": "Push the commits that kraftbot holds",
    "dismiss <tag>": "Retire a finding. In its own thread, the tag can be left out",
    "set-policy <key=value>": "Set the item's attempts, time or budget, such as `max_attempts=5`",
    "status": "Say where the item stands",
    "help": "List the commands",
}
