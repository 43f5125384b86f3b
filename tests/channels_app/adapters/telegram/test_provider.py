import json

from astrabox.testing.provider_conformance import ChannelProviderContractSuite, SampleRequest
from channels_app.adapters.telegram.provider import TelegramProvider

SECRET = "whsec_" + "t" * 32
USER = {"id": 7, "is_bot": False, "first_name": "Alice"}
MESSAGE = {"message_id": 41, "from": USER, "chat": {"id": 7, "type": "private"}, "date": 1767224888}


class TestTelegramProvider(ChannelProviderContractSuite):
    def make_provider(self):
        return TelegramProvider()

    def sample_requests(self):
        binding = {
            "secret": SECRET,
            "channel_config": {"mode": "webhook", "bot_id": "9", "bot_username": "astra_bot"},
            "channel_credentials": {"bot_token": "9:AAtoken"},
        }
        updates = [
            {"message": {**MESSAGE, "text": "hello"}},
            {"message": {**MESSAGE, "voice": {"file_id": "AwAC"}}},
            {"edited_message": {**MESSAGE, "text": "hello again"}},
            {"callback_query": {"id": "5", "from": USER, "message": MESSAGE, "data": "yes"}},
        ]
        headers = {"X-Telegram-Bot-Api-Secret-Token": SECRET}
        return [
            SampleRequest(headers, json.dumps({"update_id": 1, **update}).encode(), binding, proof="token")
            for update in updates
        ]
