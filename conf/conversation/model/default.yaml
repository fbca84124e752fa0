_target_: shigusa.models.conversation.settings.Model
step_s: ${default:}  # the model's time step, whatever the input's frame rate
directed_dyads: ${default:}  # a dyad has a speaker and an addressee
speech_memory: ${default:}  # the regime drives starting and stopping to speak
head_turns: ${default:}  # a head holds or turns, and "away" is a mixture of directions
