_target_: shigusa.models.conversation.settings.Model
step_s: ${default:}  # the model's time step, whatever the input's frame rate
directed_dyads: ${default:}  # a dyad has a speaker and an addressee
speech_memory: ${default:}  # the regime drives starting and stopping to speak
head_turns: ${default:}  # a head holds or turns, and there are several ways of looking away
pitch: ${default:}  # use the head's pitch where the meeting has it; needs head_turns
eyes: ${default:}  # use the eyes' direction where the meeting has it; needs head_turns
cues: ${default:}  # observed streams of your own; see docs/how-to-add-a-cue.md
