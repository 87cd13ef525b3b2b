"""Going into nodes, out of them, and back to earlier ones."""

from kraftbot.chain.nodes import GateNode, Node
from kraftbot.engine import cycles, pushes
from kraftbot.engine.effects import Cancel, Push, RunStep
from kraftbot.engine.item import NodeRecord, NodeRun, Phase
from kraftbot.engine.turn import Turn


def enter(turn: Turn, node: Node) -> None:
    item = turn.item
    phase = Phase.GATE if isinstance(node, GateNode) else Phase.MEASURE
    item.run = NodeRun(node=node.id, phase=phase, measured=item.tip)
    item.nodes.setdefault(node.id, NodeRecord()).remarks.clear()
    turn.emit("node_started", head_sha=item.tip)


def cancel_job(turn: Turn, *, even_a_push: bool = False) -> None:
    """A push is left to finish: cancelling one would leave its fate unknown."""
    item = turn.item
    job = item.job
    if job is None or (isinstance(job, Push) and not even_a_push):
        return
    item.job = None
    turn.effects.append(Cancel(job=job.id))
    if isinstance(job, RunStep):
        for call in job.calls:
            turn.run.waits.pop(call.path, None)
            finished = {"task": call.path, "role": job.role, "session_id": call.session}
            turn.emit("task_finished", None, **finished, status="paused")


def leave(turn: Turn) -> None:
    """Drop whatever the item is doing or waiting for."""
    cancel_job(turn)
    cycles.abort(turn)
    turn.item.run = turn.item.stop = turn.item.wait = None


def go_back_to(turn: Turn, node_id: str) -> None:
    """Run this node again, and all that follow it."""
    item = turn.item
    leave(turn)
    item.end = None
    for node in item.chain.nodes[item.chain.position(node_id) :]:
        if node.id in item.nodes:
            item.nodes[node.id].passed = None


def return_for_steers(turn: Turn) -> bool:
    """Go back to the last fix loop, if a steer has nowhere else to go."""
    item = turn.item
    loop = item.chain.last_loop(before=item.run.node if item.run else None)
    if not (item.pending_steers and loop):
        return False
    # The earlier node would push this one's commits, though they never held here.
    pushes.set_aside(turn)
    go_back_to(turn, loop.id)
    return True


def return_to_stale_gates(turn: Turn) -> bool:
    """Ask again wherever an approval was for another head."""
    item = turn.item
    asking = [item.record(node.id) for node in item.chain.nodes if asks_for_approval(node)]
    passed = [record for record in asking if record.passed not in (None, "skipped")]
    stale = [record for record in passed if record.approved_head != item.tip]
    for record in stale:
        record.passed = None
    if stale:
        leave(turn)
    return bool(stale)


def asks_for_approval(node: Node) -> bool:
    return isinstance(node, GateNode) or "mr.external_approval" in node.targets()
