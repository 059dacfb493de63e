"""Correcting both biases beats correcting either."""

import pytest
from methods import stories

import causalrec

MARGIN = 0.05
NO_GATE = {" if Seen else 0": " ", ", Seen=1": "", "query curve": "# query curve"}

# Each graph's story, and the edits that leave it with one of its two corrections.
COMBINATIONS = {
    "position_popularity": (
        stories.hyped_lists,
        {"position alone": {" + linear(log(Z))": ""}, "popularity alone": NO_GATE},
    ),
    "selection_position": (
        stories.thinned_lists,
        {"position alone": {" weight w / mean(w, on=log)": ""}, "selection alone": NO_GATE},
    ),
    "confounder_gate": (
        stories.seasons,
        {
            "gate alone": {" + table(S, I, l2=0.5) + bias(S)": " + bias()"},
            "confounder alone": {", A=1": ""},
        },
    ),
}


def edited(name, edits):
    text = str(causalrec.load(name))
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    return causalrec.parse(text)


@pytest.mark.parametrize("name", COMBINATIONS)
def test_both_corrections_beat_either_and_neither(name, seed):
    tell, halves = COMBINATIONS[name]
    story = tell(seed)
    others = {half: edited(name, edits) for half, edits in halves.items()} | {"neither": "naive"}
    closeness = {label: story.closeness(story.fit(graph)) for label, graph in others.items()}
    assert story.closeness(story.fit(name)) > max(closeness.values()) + MARGIN, closeness
