"""The words that tables use, in the languages that users most often bring.

Each list is parted by spaces and has its words run together; case and accents do not count.
"""

# ruff: noqa: RUF001

# Where a table has several headings of one role, the earliest here wins.
HEADINGS = {
    "video": "mediafilename mediafilepath mediafile video videopath videofile videofilename videoname videoid"
    " path filepath file filename clip media recording movie film footage fichier datei dateiname aufnahme"
    " archivo arquivo bestand plik видео файл 视频 文件 動画 ファイル",
    "action": "action actionname label behavior behaviour class event activity annotation code"
    " comportement activité verhalten verhaltensweise aktion handlung acción conducta comportamiento"
    " comportamento ação azione gedrag actie zachowanie действие поведение 行为 动作 行動",
    "verdict": "verdict decision mark",
    "subject": "subject animal individual actor participant focal focalanimal sujet individu subjekt"
    " sujeto soggetto",
    "modifier": "modifier modificateur modificador",
    "status": "behaviortype status eventtype state",
    "observation": "observationid observation",
    "source": "source",
    "subset": "subset split",
    "fps": "fps framerate framespersecond fpsframe",
    "unit": "unit timeunit einheit unité unidad",
    "folder": "folder directory dir ordner dossier carpeta",
    "score": "score confidence probability",
    # Only under yes or no do these hold the verdict.
    "approval": "correct iscorrect accept accepted valid isvalid keep use include included ok good confirmed"
    " approved verified truepositive positive richtig korrekt gültig valide correcto correto corretto",
    # These say nothing about a mark.
    "note": "note comment commentstart commentstop remark id index number no nr row unnamed date"
    " commentaire remarque kommentar bemerkung notiz anmerkung datum comentario nota fecha",
    # These may matter to a user, but hold no action, time or verdict.
    "context": "observer coder annotator scorer rater author camera cage arena day session trial group"
    " treatment condition sex age site location count x y",
}
# In a line above the header, these name a video even if there is no such file.
VIDEO_TITLES = (
    "video videofile videofilename videoname videopath videoid movie film mediafile видео 视频 動画"
)
ROWS = "event annotation"  # of the actions' headings, those that may as well number the rows
# What a column of subjects may be called. Under these headings stand videos and actions too.
OWNERS = "mouse mice rat fish fly bird monkey dog pup person player patient child infant who maus souris"
TIME_HEADINGS = {
    "start": "start begin onset from in beginning started starts clipstart sourcein début anfang beginn von"
    " inicio início comienzo desde inizio początek начало 开始 開始",
    "end": "end stop offset finish to out ending ended ends stopped until clipend sourceout fin ende bis"
    " final hasta fine fim einde eind koniec slut конец 结束 終了",
    "duration": "duration length dur len durée dauer länge duración duração durata duur длительность 时长",
}
TIME_WORDS = (
    "timestamp timecode times time tc t zeitpunkt zeit temps heure tiempo hora tempo tijd czas"
    " время 时间 時間 時刻"
)
# As in "bout start", "heure de début" or "frame number".
FILLERS = (
    "event bout action behavior behaviour segment relative point position number index idx nr no at of de di"
)
CLOCK_OWNERS = "video media trial recording elapsed"  # as in "trial time"

# Where a table gives a time in several units, the earliest here wins.
UNITS = {
    "s": "s sec secs second seconds sek sekunde sekunden seconde secondes seg segundo segundos secondi"
    " сек с 秒 sf hmsf hms",
    "ms": "ms msec msecs millis millisec millisecond milliseconds millisekunden millisecondes"
    " milisegundos мс 毫秒",
    "frames": "frame frames fr frm bild bilder fotograma fotogramas fotogramma кадр 帧 フレーム",
    "min": "min mins minute minutes minuten minuto minutos minuti мин 分",
    "h": "h hr hrs hour hours",
}

PLAIN_VERDICTS = "accept accepted reject rejected"  # which are verdicts under any heading
VERDICTS = {
    True: "accept accepted yes y true 1 1.0 x ✓ ✔ ✅ + ok okay keep good correct valid confirmed approved"
    " positive pos tp include oui vrai ja j wahr richtig sí sim verdadero verdadeiro vero waar tak"
    " да истина 是 はい",
    False: "reject rejected no n false 0 0.0 ✗ ✘ ❌ drop discard bad wrong incorrect invalid negative neg fp"
    " falsepositive exclude non faux nein falsch não falso nee onwaar nie нет ложь 否 いいえ",
}
# These speak against a row wherever they stand: in one of its cells, over a tick, or in its sheet's name.
OBJECTIONS = (
    "reject rejected rejects wrong incorrect invalid falsepositive falsepositives falsealarm falsealarms fp"
    " fail failed delete deleted removed ignore ignored exclude excluded discard discarded declined denied"
    " unusable duplicate mislabeled mislabelled negatives counterexample counterexamples"
    " löschen gelöscht ignorieren abgelehnt verworfen supprimer supprimé ignorer rejeté exclu exclure"
    " eliminar borrar ignorar rechazado excluir scartato rifiutato удалить 删除 削除 除外"
)
# These may also be actions, so they judge only among their like.
JUDGEMENTS = {
    True: "pass passed hit right fine match checked done positives unsure maybe",
    False: "miss missed skip skipped remove omit drop del bad error mismatch junk trash",
}

# What a row with one time is of its event.
EDGES = {
    "start": f"begins {TIME_HEADINGS['start']} on enter entry",
    "stop": f"stops {TIME_HEADINGS['end']} off exit",
    "point": "point instant",
}
PLAIN_EDGES = "start starts begin begins onset stop stops end ends offset"
# Those that can be a part of an action's name; "zoom in" and "enter nest" are actions of their own.
NAME_EDGES = (
    f"{PLAIN_EDGES} on off started stopped ended beginning ending finish anfang beginn ende début debut fin"
    " inicio início fim inizio fine einde начало конец 开始 结束 開始 終了"
)
# Likely edges, even where they do not take turns.
SWITCHES = "down up keydown keyup press pressed release released open opened close closed rising falling"
# No edges, even where they do take turns: by their heading, or by themselves.
SIDES = "side paw hand foot leg limb arm eye ear wing direction zone port color colour seite côté lado"
NOT_EDGES = (
    "left right l r links rechts gauche droite izquierda derecha sinistra destra 左 右 front back rear"
    " fore hind top bottom upper lower near far north south east west ipsi contra cw ccw male female m f"
    " red green blue yellow black white small large big short long fast slow weak strong novel familiar"
)
EMPTY = "na n/a nan null none - –"
