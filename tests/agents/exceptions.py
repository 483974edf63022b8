"""The checks that are known to fail, each with its reason."""

EXCEPTIONS = {
    "test_a_job_wakes_the_agent_after_an_interrupted_turn[claude]": (
        "Claude Code runs no hook at Esc, so the news waits for the person's next prompt"
    ),
    "test_a_job_wakes_the_agent_after_an_interrupted_turn[codex]": (
        "Codex ends an Interrupt hook within seconds, so the news waits for the next prompt"
    ),
}

# These may also pass, as they depend on timing inside the client.
UNSTEADY = {
    "test_gemini_is_told_what_is_live_at_a_resume[gemini]": (
        "the hook answers, but Gemini can lose that answer as it loads the conversation"
    ),
}
