from django.db import migrations, models
from django.db.migrations.state import StateApps


def keep_folders(apps: StateApps, editor: object) -> None:
    versions = apps.get_model("runs", "TaskSetVersion").objects.exclude(location="")
    for path in set(versions.values_list("location", flat=True)):
        apps.get_model("runs", "SourceFolder").objects.create(path=path)


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="SourceFolder",
            fields=[("path", models.TextField(primary_key=True, serialize=False))],
        ),
        migrations.RunPython(keep_folders, migrations.RunPython.noop),
        migrations.RemoveField(model_name="tasksetversion", name="location"),
    ]
