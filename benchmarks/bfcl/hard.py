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

# These were written after the rules for backslashes. docs/performance.md names what has been learnt from them since.
_HELD_OUT = [
    *_tasks(
        "open",
        "Open a file or folder.",
        "Open {path}",
        *_each(
            "path",
            r"C:\tools\node\readme.md",
            r"F:\release\build\notes.pdf",
            r"D:\Photos\2019\trip.jpg",
            r"\\files\team\budget.xlsx",
            r"..\tests\fixtures\a.json",
            r"docs\news\today.txt",
            r"%APPDATA%\npm\npmrc",
            r"C:\Users\nina\My Music",
            r"G:\tax returns\form.pdf",
            r"\\10.0.0.5\c$\temp",
            r"lib\utils\format.ts",
            r"C:\Windows\Fonts\arial.ttf",
        ),
    ),
    *_tasks(
        "search",
        "Find the lines that match a regular expression.",
        "Find the lines that match {regex}",
        *_each(
            "regex",
            r"\berror\b",
            r"^\s*#\s*include",
            r"\b\d{5}\b",
            r"\t+$",
            r"\b(?:cat|dog)s?\b",
            r"[^\r\n]+;",
            r'"[^"\\]*"',
            r"\w+\.py:\d+",
            r"\\n",
            r"\bv\d+\.\d+",
            r"(\d+)\s*\*\s*\1",
            r"name\b",
        ),
    ),
    *_tasks(
        "typeset",
        "Typeset a formula.",
        "Typeset this, with no change: {tex}",
        *_each(
            "tex",
            r"\binom{n}{k}",
            r"\bar{x} \pm \sigma",
            r"\tau = r \times F",
            r"E = h\nu",
            r"\forall x \in A",
            r"\sqrt{\frac{1}{n}}",
            r"\tan x \approx x",
            r"A \rightarrow B",
            r"\textbf{Note}",
            r"\neg p \lor q",
            r"\begin{matrix} 1 \\ 2 \end{matrix}",
            r"\int_0^1 f(t)\,dt",
        ),
    ),
    *_tasks(
        "terminal",
        "Run a command.",
        "Run this as it is: {command}",
        *_each(
            "command",
            r"cd C:\repos\blog",
            r"copy a.txt D:\backup\new",
            r"grep -w '\bfix\b' log",
            r"printf 'a\tb\n'",
            r"sed 's/\r$//' in.txt",
            r'echo "it costs \$5"',
            """python -c "print('hi')\"""",
            r"cut -d '\' -f 2 list",
            'git log --format="%h %s"',
            r"net use Z: \\srv\files",
            r'find . -name "*.o" -exec ls {} \;',
            r'del "E:\temp\notes 1.txt"',
        ),
    ),
    *_tasks(
        "type_text",
        "Type text into the editor.",
        "Type exactly this:\n{text}",
        *_each(
            "text",
            'He said "no" twice.',
            "first\nsecond\nthird",
            "name\tage\nAda\t36",
            'if ok:\n\tprint("yes")',
            r'puts("done\n");',
            '{"tags": ["a", "b"]}',
            '<img src="a.png" alt="">',
            "Plan C:\nrun away",
            r"¯\_(ツ)_/¯",
            "a 27\" screen, 5' away",
            r'path = "C:\\temp"',
            "Drive D:\nnotes.txt\ntodo.txt",
        ),
    ),
]


def _questions(prefix: str, tasks: list[tuple[Json, str, Json]]) -> dict[str, Question]:
    def question(tool: Json, request: str, arguments: Json) -> Question:
        wanted = [{tool["function"]["name"]: arguments}]
        return Question([{"role": "user", "content": request}], [tool], lambda calls: calls == wanted)

    return {f"{prefix}_{place}": question(*task) for place, task in enumerate(tasks)}


HARD = _questions("hard", _FIRST) | _questions("fresh", _FRESH) | _questions("held_out", _HELD_OUT)
