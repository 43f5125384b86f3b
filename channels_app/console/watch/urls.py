"""The URLs of these pages. They are part of the admin site, so their names begin with `admin:`."""

from django.urls import path

from channels_app.console.watch import (
    chat_views,
    file_views,
    inbox_views,
    learning_views,
    list_views,
    message_views,
    review_views,
    run_views,
    simulator_views,
)

urlpatterns = [
    path("chat/", chat_views.first_chat, name="console_chat"),
    path("chat/agents/<uuid:agent_id>/", chat_views.direct_chat, name="console_chat_agent"),
    path("chat/agents/<uuid:agent_id>/inbox/", inbox_views.sidebar, name="console_inbox"),
    path("chat/rooms/new/", chat_views.edit_room, name="console_room_add"),
    path("chat/rooms/<uuid:room_id>/", chat_views.room_chat, name="console_chat_room"),
    path("chat/rooms/<uuid:room_id>/edit/", chat_views.edit_room, name="console_room_change"),
    path("chat/rooms/<uuid:room_id>/close/", chat_views.delete_room, name="console_room_delete"),
    path("chat/messages/<int:message_id>/", chat_views.message_in_place, name="console_chat_message"),
    path("chat/files/<int:attachment_id>/", chat_views.download, name="console_file"),
    path("chat/reply-files/<int:file_id>/", file_views.reply_file, name="console_reply_file"),
    path("messages/", list_views.messages, name="inbox_message_changelist"),
    path("messages/<int:message_id>/", message_views.story, name="inbox_message_change"),
    path("messages/<int:message_id>/answer/", message_views.answer, name="console_answer"),
    path("messages/<int:message_id>/mark/", message_views.mark, name="console_mark"),
    path("deliveries/", list_views.deliveries, name="channels_app_delivery_changelist"),
    path("deliveries/<int:delivery_id>/resend/", list_views.resend, name="console_resend"),
    path("deliveries/<int:delivery_id>/approve/", review_views.approve, name="console_approve"),
    path("deliveries/<int:delivery_id>/dismiss/", review_views.dismiss, name="console_dismiss_delivery"),
    path("handovers/<int:handover_id>/resume/", review_views.resume, name="console_resume"),
    path("admissions/", list_views.admissions, name="inbox_admission_changelist"),
    path("admissions/<int:admission_id>/retry/", inbox_views.repair, {"verb": "retry"}, "console_retry"),
    path(
        "admissions/<int:admission_id>/dismiss/", inbox_views.repair, {"verb": "dismiss"}, "console_dismiss"
    ),
    path("deliveries/<int:delivery_id>/vote/", learning_views.vote, name="console_vote"),
    path("gaps/", learning_views.gap_list, name="console_gaps"),
    path("gaps/export/", learning_views.export_gaps, name="console_gaps_csv"),
    path("messages/<int:message_id>/correct/", learning_views.correct, name="console_correct"),
    path("messages/<int:message_id>/accept/<int:line_id>/", learning_views.accept, name="console_accept"),
    path("answers/", learning_views.answer_list, name="deployments_savedanswer_changelist"),
    path("answers/new/", learning_views.add_answer, name="deployments_savedanswer_add"),
    path("answers/<int:answer_id>/", learning_views.edit_answer, name="deployments_savedanswer_change"),
    path("answers/<int:answer_id>/approve/", learning_views.approve_answer, name="console_approve_answer"),
    path(
        "answers/<int:answer_id>/delete/", learning_views.delete_answer, name="deployments_savedanswer_delete"
    ),
    path("memories/", learning_views.memory_list, name="inbox_memory_changelist"),
    path("memories/<int:memory_id>/delete/", learning_views.delete_memory, name="inbox_memory_delete"),
    path("runs/<int:run_id>/", run_views.run, name="console_run"),
    path("sessions/", list_views.sessions, name="inbox_session_changelist"),
    path("sessions/<int:session_id>/", list_views.session, name="inbox_session_change"),
    path("assignments/", list_views.assignments, name="inbox_assignment_changelist"),
    path("assignments/<int:assignment_id>/", list_views.assignment, name="inbox_assignment_change"),
    path("simulator/", simulator_views.simulator, name="console_simulator"),
    path("simulator/try/", simulator_views.try_message, name="console_try"),
    path("simulator/<uuid:deployment_id>/apply/", simulator_views.apply_policy, name="console_apply"),
]
