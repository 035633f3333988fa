from .files import sheet_names as sheet_names
from .reader import read_sheet as read_sheet
from .settings import TableSettings as TableSettings
from .sheet import Sheet as Sheet
from .table import Kind as Kind
from .table import Table as Table
from .table import TableInput as TableInput
from .table import read_table as read_table
