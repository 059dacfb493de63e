"""A server that has only onnxruntime, numpy and an export folder."""

import json

import numpy as np
import onnxruntime


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.manifest = self.json("export.json")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / self.manifest["model"], options)

    @property
    def columns(self):
        return list(dict.fromkeys(each["column"] for each in self.manifest["inputs"]))

    def json(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def array(self, group, name):
        return np.load(self.folder / self.manifest[group][name])

    def codes(self, map_name, cells):
        found = self.json(map_name)
        known = {text: code for code, text in enumerate(found["values"])} | found["aliases"]
        return [known.get(_text(cell), 0) for cell in cells]

    def scores(self, rows):
        feed = {
            each["name"]: np.array(self._encoded(each, rows[each["column"]]), each["dtype"])
            for each in self.manifest["inputs"]
        }
        return self.session.run([self.manifest["output"]], feed)[0]

    def _encoded(self, spec, cells):
        if spec["encoding"] == "tags":
            lists = [_tags(cell, spec["separator"]) for cell in cells]
            longest = max(map(len, lists))
            return [self.codes(spec["map"], tags) + [-1] * (longest - len(tags)) for tags in lists]
        if "map" in spec:
            return self.codes(spec["map"], cells)
        if spec["encoding"] == "vector":
            return [[np.nan] * spec["shape"][1] if cell is None else cell for cell in cells]
        return cells


def _text(cell):
    return "" if cell is None or cell != cell else str(cell).strip()


def _tags(cell, separator):
    parts = cell if isinstance(cell, list) else _text(cell).split(separator)
    return list(filter(None, map(_text, parts)))
