"""Deciding with no database, for replay and simulation."""

from collections import defaultdict, deque

from msgspec.structs import replace

from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.signals import Signal
from handrail.handlers import corrections
from handrail.handlers.agents import scoring
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import check, decide, new_state
from handrail.handlers.live import vectors
from handrail.handlers.live.judging import NOT_READ, Judge, unworded
from handrail.handlers.machines.agent_run import run_of
from handrail.handlers.machines.deletion_hold import evidence_wanted
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import Correction, EvidenceRow, Past, composed_id, words_id
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.messages import with_words
from handrail.handlers.status import status_of
from handrail.runtime.journal import body_of


class MemoryRun:
    """Any number of subjects on a virtual clock, with every timer on time.

    It gives the effects that a `Controller` would. Ids of signals are not checked for repeats.
    """

    def __init__(self, program: CoachProgram) -> None:
        self.program, self.profile = program, program.profile
        self.states: dict[str, Person] = {}
        self._due: dict[str, float | None] = {}
        self._judge = Judge()
        # What a retraction could still name: (when it came, its time, its number, the signal).
        self._recent: dict[str, deque[tuple[float, float, int, Signal]]] = defaultdict(deque)
        self._reach = -corrections.earliest(self.profile, 0.0)
        self._texts: dict[str, dict[int, str]] = {}
        self._evidence: dict[str, dict[str, dict[str, EvidenceRow]]] = {}  # by item, then by row

    def state_of(self, subject: str) -> Person | None:
        return self.states.get(subject)

    def next_due(self, subject: str) -> float | None:
        return self._due.get(subject)

    def advance(self, subject: str, to: float) -> list[Effect]:
        if (due := self._due.get(subject)) is None or due > to:
            return []
        return self._kept(decide(self.states[subject], Elapsed(to, True), self.program))

    def receive(self, signal: Signal, now: float, at: float) -> list[Effect]:
        """The signal's effects, after those of any timer that was due before it."""
        subject = signal.subject
        earlier = self.advance(subject, now)
        state = self.states.get(subject) or new_state(subject, now, self.profile)
        check(state, signal, at)
        self.states[subject] = state
        words, (judgement, composed) = signal.own_words, NOT_READ
        if words:
            judgement, composed = self._judge.blocking(signal, state.preferences, self.profile)
        elif signal.private_fields:
            held = self._texts.get(subject, {})
            judgement = scoring.judge(signal, state, self.profile, lambda _: held)
            words, signal = signal.stored_words, unworded(signal)
        elif not signal.from_person and (embedding := vectors.embedding_of(signal)):
            signal = vectors.rounded(signal, vectors.packed(embedding))
        query = evidence_wanted(state, signal)
        if isinstance(signal, Retracted):
            correction = self._correction(signal, state, at)
            judgement = replace(judgement, correction=correction)
            query = corrections.evidence_wanted(state, correction)
        if query is not None:
            items = self._evidence.get(subject, {})
            names = items if query.through else query.ids
            rows = [row for name in names for row in items.get(name, {}).values()]
            found = sorted(filter(query.matches, rows), key=lambda row: row.id)
            judgement = replace(judgement, evidence=tuple(found))
        turn = decide(state, Received(now, at, signal, judgement), self.program)
        # A check-in's note is never quoted, so it need not be held.
        if words and signal.type != "check_in":
            texts, text_id = self._texts.setdefault(subject, {}), words_id(state.signals)
            texts[text_id] = words
            if composed and turn.keeps_composed:
                texts[composed_id(text_id)] = composed
        if signal.from_person:
            recent = self._recent[subject]
            recent.append((now, min(at, now), state.signals, signal))
            while recent[0][0] < now - self._reach:
                recent.popleft()
        if signal.type == "agent_step":
            self._forget_old_steps(state)
        return earlier + self._kept(turn)

    def _correction(self, signal: Retracted, state: Person, at: float) -> Correction:
        recent = self._recent[signal.subject]
        past = [
            Past(n, s.type, when, body_of(s), words_id(n) if s.own_words else None, s.id)
            for _, when, n, s in recent
        ]
        correction = corrections.find(signal, state, at, past)
        gone = {target.key for target in correction.targets}
        self._recent[signal.subject] = deque(each for each in recent if each[2] not in gone)
        return correction

    def _forget_old_steps(self, state: Person) -> None:
        """Keeps a long run's words from piling up. A coached subject's may still be quoted."""
        texts, run = self._texts[state.subject], run_of(state)
        if len(texts) > 2 * (len(run.past) + len(run.latest) + 1) and not state.coached:
            wanted = map(words_id, (run.goal, *run.past, *run.latest))
            self._texts[state.subject] = {each: texts[each] for each in wanted if each in texts}

    def status(self, subject: str, now: float) -> Status:
        return status_of(self.states[subject], self.program, now)

    def _kept(self, turn: Turn) -> list[Effect]:
        subject = turn.person.subject
        self._due[subject] = next_due(turn.person)
        if turn.records:
            self._follow_evidence(turn)
        texts = self._texts.get(subject)
        if not texts:
            return turn.effects
        for text_id in turn.dropped_texts:
            texts.pop(text_id, None)
        return [with_words(e, texts) if e.kind == "message" else e for e in turn.effects]

    def _follow_evidence(self, turn: Turn) -> None:
        for (table, row), columns in turn.records.items():
            if table != "evidence":
                continue
            items = self._evidence.setdefault(turn.person.subject, {})
            if columns is None:
                continue
            if "evidence_id" in columns:
                fields = {name: columns[name] for name in EvidenceRow.__struct_fields__[1:]}
                items.setdefault(columns["evidence_id"], {})[row] = EvidenceRow(row, **fields)
            else:
                # Only an item of today can be promoted, and the latest items are at the end.
                rows = next(rows for rows in reversed(items.values()) if row in rows)
                rows[row] = replace(rows[row], **columns)
        for found in turn.judgement.evidence:
            if turn.records.get(("evidence", found.id), True) is None:
                self._evidence[turn.person.subject].pop(found.evidence_id, None)
