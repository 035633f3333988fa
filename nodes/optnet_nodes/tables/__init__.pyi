from .table import Kind as Kind
from .table import Table as Table
from .table import TableInput as TableInput
from .table import read_table as read_table
