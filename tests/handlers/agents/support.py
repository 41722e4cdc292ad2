"""Made-up runs, each about one subject."""

import random

TOPICS = {
    "parser": "tokenizer grammar timezone offset parse_date regex traceback fixture pytest module "
    "commit branch isoformat leap calendar assertion locale suffix weekday format",
    "kitchen": "saffron risotto simmer onion butter parmesan ladle stock arborio skillet garlic "
    "oven pastry whisk caramel vinegar basil knead dough pepper",
}
GOAL = "Mend parse_date, whose regex drops the timezone offset"


def steps(topic, count, seed=0):
    rng, words = random.Random(seed), TOPICS[topic].split()

    def some(number):
        return " ".join(rng.sample(words, number))

    return [
        {"type": "agent_step", "text": some(8), "action": some(3), "result": some(5)}
        for _ in range(count)
    ]


def goal(text=GOAL):
    return {"type": "goal_set", "goal": text}


def events(effects, name):
    return [each for each in effects if each.kind == "event" and each.event == name]


def transcript(signals):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": GOAL}]
    for number, step in enumerate(signals):
        call = {"id": f"c{number}", "function": {"name": "bash", "arguments": step["action"]}}
        messages += [
            {"role": "assistant", "content": step["text"], "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": step["result"]},
        ]
    return messages
