from .style import save as save
from .style import theme as theme
