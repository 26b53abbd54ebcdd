"""Our own tasks, which are not BFCL's: values that must be copied exactly, and are hard to write in JSON."""

from benchmarks.bfcl.question import Question
from streamkit.jsontext import Json


def _tasks(name: str, about: str, request: str, *calls: Json) -> list[tuple[Json, str, Json]]:
    """For each call: the tool, the user's words and the arguments that they ask for."""
    properties = {key: {"type": "string"} for key in calls[0]}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    tool = {"type": "function", "function": {"name": name, "description": about, "parameters": schema}}
    return [(tool, request.format_map(arguments), arguments) for arguments in calls]


def _each(key: str, *values: str) -> list[Json]:
    return [{key: value} for value in values]


# Saved answers are filed by a task's place in its list, so add new tasks at the end.
_FIRST = [
    *_tasks(
        "grep",
        "Search the code with a regular expression.",
        "Search the code for the regex {pattern}",
        *_each("pattern", r"\d{3}-\d{4}", r"\bfoo\b\s*\(", r'^"(\w+)"\.txt$', r"\bTODO\b"),
    ),
    *_tasks(
        "read_file",
        "Read a file.",
        "Read the file {path}",
        {"path": r"C:\Users\tom\new\report.txt"},
        {"path": r"D:\temp\notes\backup.log"},
        {"path": r"\\server\share\data.csv"},
        {"path": r"C:\Program Files\App\config.ini"},
    ),
    *_tasks(
        "run",
        "Run a shell command.",
        "Run exactly this shell command: {command}",
        {"command": 'git commit -m "fix: don\'t crash"'},
        {"command": r"""sed 's/\s\+$//' "a b.txt" | wc -l"""},
        {"command": """curl -d '{"a": "b", "n": 1}' localhost"""},
        {"command": r'find . -name "*.py" -exec rm {} \;'},
    ),
    *_tasks(
        "python",
        "Execute Python code.",
        "Execute exactly this Python code:\n{code}",
        {"code": 'for n in ["a", "b"]:\n    print(f"hi {n}")'},
        {"code": r'print("a\tb\n".split("\t"))'},
        {"code": 'import re\nprint(re.findall(r"\\d+", "a1 b22"))'},
    ),
    *_tasks(
        "say",
        "Post a message to the chat.",
        "Post this message, word for word: {text}",
        {"text": 'She said "yes", then "it\'s late", and left.'},
    ),
]

_FRESH = [
    *_tasks(
        "replace",
        "Replace a regular expression in the open file.",
        "Replace the regex {pattern} with {replacement}",
        {"pattern": r"(\w+)@(\w+)\.com", "replacement": r"\2:\1"},
        {"pattern": r"\s+$", "replacement": "END"},
        {"pattern": r"\bcolour\b", "replacement": "color"},
        {"pattern": r"\[(\d+)\]", "replacement": r"(\1)"},
        {"pattern": r'href="([^"]*)"', "replacement": r"src='\1'"},
        {"pattern": r"\r\n", "replacement": r"\n"},
        {"pattern": r"\$\d+\.\d\d", "replacement": "PRICE"},
        {"pattern": r"^\t+\*", "replacement": "-"},
        {"pattern": r"\\(\w)", "replacement": r"/\1"},
    ),
    *_tasks(
        "render",
        "Render a LaTeX formula.",
        "Render exactly this LaTeX: {latex}",
        {"latex": r"\frac{a}{b}"},
        {"latex": r"\alpha + \beta"},
        {"latex": r"\theta \times \rho"},
        {"latex": r"\sum_{i=1}^n \sqrt{i}"},
        {"latex": r"\nabla f \neq 0"},
        {"latex": r"\left\{ x \right\}"},
        {"latex": r"a \\ b \quad c"},
        {"latex": r"\text{Schr\"odinger}"},
        {"latex": r"\underline{x} \to \infty"},
    ),
    *_tasks(
        "append",
        "Append one line to a file.",
        "Append this line to {path}, exactly as it is:\n{line}",
        {"path": "main.c", "line": r'printf("%d\n", n);'},
        {"path": "a.html", "line": '<a href="/x" title="Go">Go</a>'},
        {"path": "log.jsonl", "line": '{"ok": true, "id": "7"}'},
        {"path": "names.csv", "line": '"Doe, Jo","5\'9""",x'},
        {"path": r"E:\bin\run.bat", "line": 'cd "%TEMP%"'},
        {"path": ".bashrc", "line": r'PS1="\u@\h \w\$ "'},
        {"path": "app.js", "line": r's.split(/\s*,\s*/).join("|");'},
        {"path": r"src\test\fr.txt", "line": "« Ça va ? » dit-il"},
        {"path": "win.ini", "line": "root=F:\\files\\"},
    ),
    *_tasks(
        "shell",
        "Run one line in a terminal.",
        "Run this, unchanged: {line}",
        {"line": r"""awk -F'\t' '{print $1 "," $2}' in.tsv"""},
        {"line": r'grep -E "\.(png|jpg)$" list'},
        {"line": """jq '.[] | select(.k == "v")' a.json"""},
        {"line": r"ls My\ Files/\(old\)"},
        {"line": r'echo "say \"hi\""'},
        {"line": r"reg query HKCU\Software\test /v name"},
        {"line": r"tr -d '\r' < a > b"},
        {"line": """psql -c "SELECT \"Id\" FROM t WHERE n = 'O''Neil'\""""},
        {"line": r'dir "\\nas\backup\new folder"'},
    ),
]


def _questions(prefix: str, tasks: list[tuple[Json, str, Json]]) -> dict[str, Question]:
    def question(tool: Json, request: str, arguments: Json) -> Question:
        wanted = [{tool["function"]["name"]: arguments}]
        return Question([{"role": "user", "content": request}], [tool], lambda calls: calls == wanted)

    return {f"{prefix}_{place}": question(*task) for place, task in enumerate(tasks)}


HARD = _questions("hard", _FIRST) | _questions("fresh", _FRESH)
