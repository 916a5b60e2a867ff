"""Times Presidio's pattern recognizers on the prose that the projection benchmark scrubs."""

import time
from pathlib import Path

import tldextract
from presidio_analyzer import predefined_recognizers as known

DOCS = Path(__file__).resolve().parents[2] / "docs"
TEXTS = {"English prose": "security.md", "Chinese prose": "getting-started.zh.md"}
RECOGNIZERS = [
    known.PhoneRecognizer(),
    known.EmailRecognizer(),
    known.CreditCardRecognizer(),
    known.IbanRecognizer(),
    known.UsSsnRecognizer(),
    known.IpRecognizer(),
]


def seconds(text: str) -> float:
    start = time.process_time()
    for recognizer in RECOGNIZERS:
        recognizer.analyze(text, recognizer.supported_entities, None)
    return time.process_time() - start


# The email recognizer would otherwise download a list of domain suffixes.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
for title, name in TEXTS.items():
    text = (DOCS / name).read_text(encoding="utf-8")
    fastest = min(seconds(text) for _ in range(20))
    print(f"| {title}, Presidio's patterns | {len(text.encode()) / fastest / 1e6:.2f} MB/s |")
