"""What the command that started the lab hands on. Streamlit runs the lab's script in the same process."""

from tsnekit.lab.sources import UserFile
from tsnekit.runtime.wording import Wording

file: UserFile | None = None
command_wording = Wording()
