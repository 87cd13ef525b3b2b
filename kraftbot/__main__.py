from kraftbot.cli.main import app

app(prog_name="kraftbot")
