"""What the user does in each application. Its own storage says whether a write took."""

from abc import ABC, abstractmethod

from user import User, eventually


class Journey(ABC):
    # Reads what the task wrote, through the client.
    read: str
    # Writes `SECOND` as the task wrote `FIRST`.
    write: str

    def __init__(self, user: User) -> None:
        self.user = user

    @abstractmethod
    def do_task(self) -> None:
        """Writes `FIRST` through the tools."""

    @abstractmethod
    def has_stored(self, text: str) -> bool: ...

    def expect(self, text: str) -> None:
        eventually(repr(text), lambda: self.has_stored(text))


FIRST = "oil-the-gears"
SECOND = "punch-new-cards"


class Gitea(Journey):
    read = "await api.get_issues('ada', 'engine')"
    # In another repository than the task's.
    write = f"await api.post_issues_new('ada', 'notes', title='{SECOND}', content='Soon.')"

    def do_task(self) -> None:
        self.user.go("/ada/engine/issues")
        self.user.click('role=link[name="New Issue"]')
        self.user.type("placeholder=Title", FIRST)
        self.user.type("placeholder=Leave a comment", "They squeak.")
        self.user.click('role=button[name="Create Issue"]')

    def has_stored(self, text: str) -> bool:
        repository = "engine" if text == FIRST else "notes"
        query = f"""select 1 from issue join repository on repo_id = repository.id
            where issue.name = '{text}' and repository.name = '{repository}'"""
        return self.user.has_stored("data/gitea.db", query)


class JupyterLab(Journey):
    read = "await api.get_contents_by_path('notes.txt', content=1)"
    write = f"await api.put_contents_by_path('a b.txt', type='file', content='{SECOND}')"

    def do_task(self) -> None:
        self.user.click(".jp-DirListing-item:has-text('notes.txt')", count=2)
        self.user.type(".jp-FileEditor .cm-content", FIRST)
        self.user.tool("key", key="Control+s")

    def has_stored(self, text: str) -> bool:
        file = self.user.app.folder / "notebooks" / ("notes.txt" if text == FIRST else "a b.txt")
        return file.exists() and file.read_text() == text


class NodeRed(Journey):
    read = "await api.get_flows()"
    write = f"""now = await api.get_flows()
now['flows'][1]['name'] = '{SECOND}'
await api.post_flows(flows=now['flows'], rev=now['rev'])"""

    def do_task(self) -> None:
        self.user.click("#show .red-ui-flow-node", count=2)
        self.user.type("#node-input-name", FIRST)
        self.user.click('role=button[name="Done"]')
        self.user.click("#red-ui-header-button-deploy")

    def has_stored(self, text: str) -> bool:
        return text in (self.user.app.folder / "flows.json").read_text()


class Django(Journey):
    read = "await api.get_admin_auth_group()"
    write = f"await api.post_admin_auth_group_add(name='{SECOND}')"

    def do_task(self) -> None:
        self.user.go("/admin/auth/group/add/")
        self.user.type("#id_name", FIRST)
        self.user.click('role=button[name="Save"]')

    def has_stored(self, text: str) -> bool:
        return self.user.has_stored("db.sqlite3", f"select 1 from auth_group where name = '{text}'")


class Phoenix(Journey):
    read = "await api.projects_page_query(first=20)"
    write = f"await api.new_project_button_create_project_mutation(input={{'name': '{SECOND}'}})"

    def do_task(self) -> None:
        self.user.click('role=button[name="New Project"]')
        self.user.type('role=textbox[name="Name"]', FIRST)
        self.user.click('role=button[name="Create"]')

    def has_stored(self, text: str) -> bool:
        return self.user.has_stored("phoenix.db", f"select 1 from projects where name = '{text}'")


JOURNEYS: dict[str, type[Journey]] = {
    "gitea": Gitea,
    "jupyterlab": JupyterLab,
    "node-red": NodeRed,
    "django": Django,
    "phoenix": Phoenix,
}
