from deepagents import create_deep_agent

from hosts import Script, call
from hosts.langchain import LangChain, Model
from sayso.langchain import SaysoMiddleware


class Delegator(Model):
    """Hands the person's request to a sub-agent. A sub-agent that shares this model follows the script."""

    subagent: str

    def _generate(self, messages, *others, **options):
        is_root = "do it" not in [message for message in messages if message.type == "human"][-1].content
        script = Script(call("task", description="do it", subagent_type=self.subagent)) if is_root else self.script
        return Model(script=script)._generate(messages)


def deep(tools, subagent, *turns, framework=LangChain, middleware=None, **options):
    host = framework([], Script(*turns))
    model = Delegator(script=host.script, subagent=subagent)
    middleware = [middleware or SaysoMiddleware()]
    host.agent = create_deep_agent(model, tools, middleware=middleware, checkpointer=host.saver, **options)
    return host
