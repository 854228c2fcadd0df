"""Where a formula is undefined. NumPy gives NaN there, but a database would stop the query."""

import math

from fitline.predicting.graph import Lowering, Node, in_order


def guarded(root: Node, lowering: Lowering) -> Node:
    """The same, but `undefined` for a row at which a log, root or quotient has no value."""
    node, yes, no = lowering.node, lowering.graph(1.0), lowering.graph(0.0)

    def where_defined(whole: Node, result: Node, otherwise: Node) -> Node:
        needed = {whole}
        # Inner tests come first, since an outer one may work out what they guard.
        for part in reversed(in_order(whole)):
            if part not in needed:
                continue
            needed.update(part.arguments[2:] if part.operation == "choose" else part.arguments)
            if part.operation == "choose":  # Only the branch that a row takes must have a value.
                tests = [where_defined(branch, yes, no) for branch in part.arguments[:2]]
                if tests != [yes, yes]:
                    taken = node("choose", *tests, part.arguments[2])
                    result = node("choose", result, otherwise, taken)
            elif found := _domain(part):
                value, test = found
                if test == "not 0":
                    value, test = node("max", value, node("sum", value, numbers=[0, -1])), ">"
                result = node("choose", result, otherwise, node(test, value, 0.0))
        return result

    return where_defined(root, root, node("undefined"))


def fragile(root: Node) -> set[Node]:
    """What may be undefined in a branch that is not chosen, so cannot be worked out beforehand."""
    found: set[Node] = set()
    for node in filter(_in_branches(root).__contains__, in_order(root)):
        if node.operation == "exp" or _domain(node) or found.intersection(node.arguments):
            found.add(node)
    return found


def _in_branches(root: Node) -> set[Node]:
    found: set[Node] = set()
    for node in reversed(in_order(root)):
        if node in found or node.operation == "choose":
            found.update(node.arguments if node in found else node.arguments[:2])
    return found


def _domain(node: Node) -> tuple[Node, str] | None:
    """An argument and how it must compare with 0, unless it surely does."""
    value, test = node, ""
    if node.operation == "log":
        value, test = node.arguments[0], ">"
    elif node.operation == "divide":
        value, test = node.arguments[1], "not 0"
    elif node.operation == "power":
        value, (low, high) = node.arguments[0], _range(node.arguments[1])
        if low == high and low.is_integer():
            test = "not 0" * (low < 0)
        else:
            test = ">" if high < 0 else ">="
    if not test:
        return None
    low, high = _range(value)
    is_sure = low > 0 or (test == ">=" and low == 0) or (test == "not 0" and high < 0)
    return None if is_sure else (value, test)


def _range(node: Node) -> tuple[float, float]:
    """Limits on a value, as far as clamps, sums and tests of it show them."""
    match node.operation, node.arguments:
        case "choose", (value, other, Node(">", (tested, least))) if tested is value:
            low = math.nextafter(_range(least)[0], math.inf)
            return min(low, _range(other)[0]), math.inf
    if node.operation in ("constant", "sum"):
        terms = zip(node.numbers[1:], map(_range, node.arguments), strict=True)
        ends = [sorted((weight * low, weight * high)) for weight, (low, high) in terms]
        lows, highs = zip([node.numbers[0]] * 2, *ends, strict=True)
        return sum(lows), sum(highs)
    if node.operation in ("max", "min"):
        pick = max if node.operation == "max" else min
        lows, highs = zip(*map(_range, node.arguments), strict=True)
        return pick(lows), pick(highs)
    return (0.0 if node.operation == "exp" else -math.inf), math.inf
