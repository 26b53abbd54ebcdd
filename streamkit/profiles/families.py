from streamkit.profiles.base import Profile

FAMILIES = (
    Profile(names="gemma", writes_null_as_text=True),
    Profile(names="(mi|mini|magi|dev|code)stral|[mp]ixtral", writes_null_as_text=True),
    Profile(names="gpt-oss", plain_reasoning_blocks=("stripped harmony", "reasoning tags")),
    Profile(names="granite", plain_reasoning_blocks=("thought process",)),
    # Gemini 3 answers 400 to a history whose first call in a step has no signature.
    Profile(names="gemini", stand_in_signature="skip_thought_signature_validator"),
)
