"""Makes the API reference show each "names : type" line of a docstring as it is written.

Without this extension, griffe gives all the names on a line the type and the default value of the
first name, and reports the first element of a set such as {1, 2, 3} as the default value.
"""

import re

import griffe

PARAMETER_LINE = re.compile(r"^([*\w]+(?:, [*\w]+)*)(?: : (.*))?$", re.MULTILINE)


class VerbatimParameters(griffe.Extension):
    def on_object(self, *, obj, **_):
        if obj.docstring is None:
            return
        text_after_heading = obj.docstring.value.partition("Parameters\n---")[2]
        lines_by_first_name = {}
        for names, type_name in PARAMETER_LINE.findall(text_after_heading):
            lines_by_first_name.setdefault(names.split(",")[0], (names, type_name or None))
        for section in obj.docstring.parsed:
            if section.kind is not griffe.DocstringSectionKind.parameters:
                continue
            section.value = [item for item in section.value if item.name in lines_by_first_name]
            for item in section.value:
                item.name, item.annotation = lines_by_first_name[item.name]
                item.default = None  # The signature shows the default value.
